<View>
  <Text name="text" value="$text"/>
  <TextArea name="segmented" toName="text" maxSubmissions="1" editable="true" placeholder="hy*phen*ate"/>
  <View style="margin-top: 1em">
    <Choices name="review" toName="text" choice="multiple">
      <Choice value="Send to expert"/>
    </Choices>
    <TextArea name="explanation" toName="text" maxSubmissions="1" editable="false" rows="2"/>
  </View>
</View>
