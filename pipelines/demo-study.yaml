# A study in miniature, on the demo's few thousand tokens. It shows the report and proves nothing.
name: Demo study, far too small to prove anything
recipe: demo-study/recipe.yaml
run: demo-study/run.yaml
seeds: [0, 1, 2]
arms:
  balanced: {design: coris}
  natural: {design: natural}
  web: {design: natural, sources: [web]}
benchmarks: [demo-study/questions.csv]
generation: {samples: 2, max_tokens: 40}
# To have the texts rated, name a judge:
# judges: [{url: "http://127.0.0.1:8080/v1", model: NAME}]
