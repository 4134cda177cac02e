# steplens eval examples/weather_agent/set.yaml --save-baseline
# steplens eval examples/weather_agent/set.yaml                           passes
# steplens eval examples/weather_agent/set.yaml --agent agent:careless    fails
name: weather
agent:
  function: agent:answer
  input_schema:
    type: object
    properties:
      message: {type: string}
    required: [message]
rubric: Score 1 if the response gives the expected sky and temperature for the right city and day, and 0 otherwise.
trajectory: strict
cases: cases.jsonl
