<View>
  <Text name="first" value="$first"/>
  <Text name="second" value="$second"/>
  <Choices name="relation" toName="first" choice="single" showInline="true">
    <Choice value="Same meaning"/>
    <Choice value="Opposite meaning"/>
    <Choice value="Unrelated"/>
  </Choices>
  <View style="margin-top: 1em">
    <Choices name="review" toName="first" choice="multiple">
      <Choice value="Send to expert"/>
    </Choices>
    <TextArea name="explanation" toName="first" maxSubmissions="1" editable="false" rows="2"/>
  </View>
</View>
