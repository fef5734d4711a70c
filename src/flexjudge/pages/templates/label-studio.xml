{% macro text(name) %}<Text name="{{ name }}" value="${{ name }}"/>{% endmacro %}
{% macro media(name) %}{% if name in used %}<HyperText name="{{ name }}" value="${{ name }}" inline="true"/>{% endif %}{% endmacro %}
<View>
  <Header value="Question"/>
  {{ text("question") }}{{ media("media") }}
{% for name in ("rubric", "reference") if name in used %}
  <Header value="{{ name | capitalize }}"/>
  {{ text(name) }}
{% endfor %}
  <View style="display: flex; gap: 2em">
{% for side in ("ab" if batch.has_pairs else "a") %}
    <View style="flex: 1">
      <Header value="Response{{ ' ' ~ side | upper if batch.has_pairs }}"/>
      {{ text("response_" ~ side) }}{{ media("media_" ~ side) }}
    </View>
{% endfor %}
  </View>
{% if batch.has_pairs or batch.pass_fail %}
  <Choices name="{{ control }}" toName="question" choice="single" showInline="true" required="true">
{% for choice in (("A", "Tie", "B") if batch.has_pairs else ("Pass", "Fail")) %}
    <Choice value="{{ choice }}" hotkey="{{ choice[0] | lower }}"/>
{% endfor %}
  </Choices>
{% else %}
  <Number name="{{ control }}" toName="question" min="{{ '%g' % batch.scale[0] }}" max="{{ '%g' % batch.scale[1] }}" required="true"/>
{% endif %}
</View>
