<View>
  <Text name="text" value="$text"/>
  <Choices name="topic" toName="text" choice="single" showInline="true">
    <Choice value="Billing"/>
    <Choice value="Delivery"/>
    <Choice value="Account"/>
  </Choices>
  <View style="margin-top: 1em">
    <Choices name="review" toName="text" choice="multiple">
      <Choice value="Send to expert"/>
    </Choices>
    <TextArea name="explanation" toName="text" maxSubmissions="1" editable="false" rows="2"/>
  </View>
</View>
