# The corpus of Tamburini (2025): 11.6B tokens in the CORIS design, from published texts topped up
# with CulturaX. The texts are not public, so point the paths at your own, and state their licences.
name: coris-llm
language: it
design: coris
size: 11.6B
tokenizer: sapienzanlp/Minerva-350M-base-v1.0
heldout: 0.5%
seed: 0
sources:
  - {name: newspapers, path: data/press, section: press, kind: edited}
  - {name: novels, path: data/fiction, section: fiction, kind: edited, group: work}
  - {name: scholarship, path: data/academic, section: academic, kind: edited}
  - {name: law, path: data/legal, section: legal, kind: edited}
  - {name: non-fiction, path: data/miscellanea, section: miscellanea, kind: edited}
  - {name: ephemera, path: data/ephemera, section: ephemera, kind: edited}
  # A local copy of CulturaX's Italian part, with a column that gives each page's section.
  - name: culturax
    path: data/culturax/*.parquet
    section: {column: section}
    kind: web
    license: mC4 and OSCAR terms
