# The paper's six tasks, in English. Model-written.
language: en
samples: 50
prompts:
  - {task: newspaper-article, section: press, description: A newspaper article about a flood., opening: "River bursts its banks as a hundred families flee\nA night of unbroken rain has brought the whole valley to a halt."}
  - {task: fairy-tale, section: fiction, description: A fairy tale for children., opening: "The Fox and the Moon\nOnce upon a time, in a faraway wood, there lived a little fox who was afraid of the dark."}
  - {task: scientific-abstract, section: academic, description: The abstract of a scientific paper., opening: "Effects of sleep on memory in adolescents\nAbstract. This study examines the relation between sleep duration and learning."}
  - {task: criminal-judgment, section: legal, description: A criminal court's judgment in a case of theft., opening: "In the Crown Court. Judgment.\nThe defendant stands charged with one count of burglary."}
  - {task: trip-description, section: miscellanea, description: The description of a trip to Scotland., opening: "A week in the Highlands\nWe reached Inverness on an April morning, by the night train from London."}
  - {task: film-review, section: ephemera, description: A short film review., opening: "Review: The Last Summer\nLast night I saw the film that everyone is talking about."}
