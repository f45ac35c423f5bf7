# MMLU's subjects, with the Italian names that ITA-Bench (SapienzaNLP, Apache-2.0) puts in its prompts.
abstract_algebra: algebra astratta
anatomy: anatomia
astronomy: astronomia
business_ethics: etica aziendale
clinical_knowledge: conoscenza clinica
college_biology: biologia universitaria
college_chemistry: chimica universitaria
college_computer_science: informatica universitaria
college_mathematics: matematica universitaria
college_medicine: medicina universitaria
college_physics: fisica universitaria
computer_security: sicurezza informatica
conceptual_physics: fisica concettuale
econometrics: econometria
electrical_engineering: ingegneria elettrica
elementary_mathematics: matematica elementare
formal_logic: logica formale
global_facts: fatti globali
high_school_biology: biologia liceale
high_school_chemistry: chimica liceale
high_school_computer_science: informatica liceale
high_school_european_history: storia europea liceale
high_school_geography: geografia liceale
high_school_government_and_politics: governo e politica liceale
high_school_macroeconomics: macroeconomia liceale
high_school_mathematics: matematica liceale
high_school_microeconomics: microeconomia liceale
high_school_physics: fisica liceale
high_school_psychology: psicologia liceale
high_school_statistics: statistica liceale
high_school_us_history: storia degli Stati Uniti liceale
high_school_world_history: storia del mondo liceale
human_aging: invecchiamento umano
human_sexuality: sessualità umana
international_law: diritto internazionale
jurisprudence: giurisprudenza
logical_fallacies: fallacie logiche
machine_learning: machine learning
management: management
marketing: marketing
medical_genetics: genetica medica
miscellaneous: varie
moral_disputes: dispute morali
moral_scenarios: scenari morali
nutrition: nutrizione
philosophy: filosofia
prehistory: preistoria
professional_accounting: contabilità professionale
professional_law: diritto professionale
professional_medicine: medicina professionale
professional_psychology: psicologia professionale
public_relations: relazioni pubbliche
security_studies: studi sulla sicurezza
sociology: sociologia
us_foreign_policy: politica estera degli Stati Uniti
virology: virologia
world_religions: religioni mondiali
