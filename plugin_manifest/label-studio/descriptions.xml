<View>
  <Text name="text" value="$text"/>
  <TextArea name="description" toName="text" maxSubmissions="1" editable="true" rows="3"/>
  <View>
    <Style>
      .araida-reason { display: block !important; margin-top: 1em }
      .araida-reason form { display: none }
      .araida-reason [data-testid=htx-textbox-content] { background: none; border: 0; min-height: 0; padding: 0 }
    </Style>
    <View className="araida-reason" visibleWhen="choice-selected" whenTagName="ask" whenChoiceValue="never">
      <Choices name="review" toName="text" choice="multiple"><Choice value="Send to expert"/></Choices>
      <TextArea name="explanation" toName="text" maxSubmissions="1" editable="false" whenTagName="ask" whenChoiceValue="never"/>
    </View>
    <Choices name="ask" toName="text" choice="multiple">
      <Choice value="Send to expert" alias="A person asked for an expert"/>
    </Choices>
    <Header style="font-size: 13px; font-weight: normal; margin: 0" value="Unsure? Tick this box and submit, and an expert decides. To take that back, untick it and press Update."/>
  </View>
</View>
