<View>
  <ParagraphLabels name="entity" toName="text">
    <Label value="PER"/>
    <Label value="ORG"/>
    <Label value="LOC"/>
  </ParagraphLabels>
  <Paragraphs name="text" value="$turns" layout="dialogue"/>
  <View style="margin-top: 1em">
    <Choices name="review" toName="text" choice="multiple">
      <Choice value="Send to expert"/>
    </Choices>
    <TextArea name="explanation" toName="text" maxSubmissions="1" editable="false" rows="2"/>
  </View>
</View>
