# The paper's experiment at full size, with the controls that it lacks: the same sources unbalanced,
# and the web alone. Nine models of 350M parameters, each on 11.6B tokens.
name: Does a corpus balanced like CORIS make a better model?
recipe: coris.yaml
run: minerva-350m.yaml
seeds: [0, 1, 2]
arms:
  balanced: {design: coris}
  natural: {design: natural}
  web: {design: natural, sources: [culturax]}
references: [sapienzanlp/Minerva-350M-base-v1.0, sapienzanlp/Minerva-1B-base-v1.0]
benchmarks: [ita-bench]
# `paper` is the paper's six tasks with 50 texts each. `wide` is as many texts, and finds far more.
generation: {prompts: wide}
judges:
  - {gguf: data/Llama-3.3-70B-Instruct-Q6_K_L.gguf}
  # The paper's other judge was Gemini 2.0 Flash, since retired. This sends the generated texts to Google:
  # - {url: "https://generativelanguage.googleapis.com/v1beta/openai", model: NAME, key_variable: GEMINI_API_KEY}
