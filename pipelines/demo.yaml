# A tiny Italian corpus in the CORIS design, from the model-written sample in demo/.
name: demo
language: it
design: coris
size: max
tokenizer: {train: 2048}
heldout: 5%
sources:
  - {name: press, path: demo/press.jsonl, section: press, kind: edited, license: CC0-1.0, share: true}
  - {name: fiction, path: demo/fiction.jsonl, section: fiction, kind: edited, license: CC0-1.0, share: true, group: work}
  - {name: academic, path: demo/academic.jsonl, section: academic, kind: edited, license: CC0-1.0, share: true}
  - {name: legal, path: demo/legal.jsonl, section: legal, kind: edited, license: CC0-1.0, share: true}
  - {name: miscellanea, path: demo/miscellanea.jsonl, section: miscellanea, kind: edited, license: CC0-1.0, share: true}
  - {name: ephemera, path: demo/ephemera.jsonl, section: ephemera, kind: edited, license: CC0-1.0, share: true}
  - name: web
    path: demo/web.jsonl
    section: {column: section}
    kind: web
    license: CC0-1.0
    share: true
