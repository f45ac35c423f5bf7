# The demo's sample, with more held out. The web arm has little text, so all the corpora are tiny.
language: it
design: coris
tolerance: 10
tokenizer: {train: 512}
heldout: 20%
sources:
  - {name: press, path: ../demo/press.jsonl, section: press, kind: edited}
  - {name: fiction, path: ../demo/fiction.jsonl, section: fiction, kind: edited, group: work}
  - {name: academic, path: ../demo/academic.jsonl, section: academic, kind: edited}
  - {name: legal, path: ../demo/legal.jsonl, section: legal, kind: edited}
  - {name: miscellanea, path: ../demo/miscellanea.jsonl, section: miscellanea, kind: edited}
  - {name: ephemera, path: ../demo/ephemera.jsonl, section: ephemera, kind: edited}
  - {name: web, path: ../demo/web.jsonl, section: {column: section}, kind: web}
