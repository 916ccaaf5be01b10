<View>
  <Text name="text" value="$text"/>
  <Taxonomy name="topic" toName="text" leafsOnly="true">
    <Choice value="Orders">
      <Choice value="Billing"/>
      <Choice value="Delivery"/>
    </Choice>
    <Choice value="Account"/>
  </Taxonomy>
  <View style="margin-top: 1em">
    <Choices name="review" toName="text" choice="multiple">
      <Choice value="Send to expert"/>
    </Choices>
    <TextArea name="explanation" toName="text" maxSubmissions="1" editable="false" rows="2"/>
  </View>
</View>
