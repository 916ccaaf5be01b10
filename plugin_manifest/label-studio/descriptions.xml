<View>
  <Text name="text" value="$text"/>
  <TextArea name="description" toName="text" maxSubmissions="1" editable="true" rows="3"/>
  <View style="margin-top: 1em">
    <Choices name="review" toName="text" choice="multiple">
      <Choice value="Send to expert"/>
    </Choices>
    <TextArea name="explanation" toName="text" maxSubmissions="1" editable="false" rows="2"/>
  </View>
</View>
