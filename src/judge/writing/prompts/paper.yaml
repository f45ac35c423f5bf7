# The paper's six tasks. Its prompts are not known, so these are a reconstruction, model-written.
language: it
samples: 50
prompts:
  - {task: newspaper-article, section: press, description: Un articolo di giornale su un'alluvione., opening: "Maltempo, il fiume rompe gli argini: evacuate cento famiglie\nUna notte di pioggia ininterrotta ha messo in ginocchio l'intera vallata."}
  - {task: fairy-tale, section: fiction, description: Una fiaba per bambini., opening: "La volpe e la luna\nC'era una volta, in un bosco lontano, una piccola volpe che aveva paura del buio."}
  - {task: scientific-abstract, section: academic, description: Il riassunto di un articolo scientifico., opening: "Effetti del sonno sulla memoria negli adolescenti\nRiassunto. Il presente studio esamina la relazione tra durata del sonno e apprendimento."}
  - {task: criminal-judgment, section: legal, description: Una sentenza penale per furto., opening: "Repubblica italiana. In nome del popolo italiano.\nIl Tribunale ha pronunciato la seguente sentenza nei confronti dell'imputato, accusato di furto aggravato."}
  - {task: trip-description, section: miscellanea, description: La descrizione di un viaggio in Sicilia., opening: "Una settimana in Sicilia\nSiamo arrivati a Palermo una mattina di aprile, con il traghetto da Napoli."}
  - {task: film-review, section: ephemera, description: La breve recensione di un film., opening: "Recensione: L'ultima estate\nHo visto ieri sera al cinema questo film, di cui tutti parlano."}
