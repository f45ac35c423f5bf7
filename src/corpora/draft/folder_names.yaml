# Folder names that stand for a section, besides its own, and those that tell of crawled pages.
sections:
  press: news newspapers magazines stampa giornali quotidiani periodici presse prensa
  fiction: novels narrativa romanzi racconti romans novelas belletristik
  academic: papers theses science accademica accademico prosa_accademica tesi
  legal: law laws statutes leggi giuridico giuridica giuridico_amministrativa normativa
  miscellanea: misc miscellaneous varia
  ephemera: efemera effimeri
web: web crawl crawled commoncrawl culturax fineweb hplt oscar mc4 warc wet
