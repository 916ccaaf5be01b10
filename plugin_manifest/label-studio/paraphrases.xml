<View>
  <Labels name="entity" toName="text">
    <Label value="Replace"/>
  </Labels>
  <Text name="text" value="$text"/>
  <TextArea name="replacement" toName="text" perRegion="true" required="true" editable="true" displayMode="region-list"/>
  <View style="margin-top: 1em">
    <Choices name="review" toName="text" choice="multiple">
      <Choice value="Send to expert"/>
    </Choices>
    <TextArea name="explanation" toName="text" maxSubmissions="1" editable="false" rows="2"/>
  </View>
</View>
