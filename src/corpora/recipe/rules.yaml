# A rule is min_ or max_ and the name of a measure; docs/cleaning.md defines the measures.
# A document is rejected by the first rule that it breaks, in the order of this file.
# Layers apply in turn: the kind's rules, then `unspaced` or the language's own.

web:
  max_debris: 0.05
  max_duplicate_lines: 0.3
  max_top_2_gram: 0.2
  max_top_3_gram: 0.18
  max_top_4_gram: 0.16
  max_duplicate_5_grams: 0.15
  max_duplicate_6_grams: 0.14
  max_duplicate_7_grams: 0.13
  max_duplicate_8_grams: 0.12
  max_duplicate_9_grams: 0.11
  max_duplicate_10_grams: 0.1
  min_punctuated_lines: none
  max_short_lines: none
  max_duplicate_line_characters: 0.1
  max_newline_ratio: 0.3
  min_words: 50
  max_words: 100000
  min_mean_word_length: none
  max_mean_word_length: 25
  max_hash_ratio: 0.1
  max_ellipsis_ratio: 0.1
  max_bullet_lines: 0.9
  max_ellipsis_lines: 0.3
  min_alphabetic_words: 0.65
  min_stop_words: none

# Published text was checked by an editor, so these rules only catch what is not prose at all.
edited:
  max_debris: 0.05
  max_mean_word_length: 25
  min_words: 3
  min_letter_share: 0.4
  max_duplicate_line_characters: 0.7
  max_duplicate_10_grams: 0.7
  min_distinct_words: 0.35
  min_stop_word_share: 0.04

# In a script without spaces a "word" is one character, and short runs of characters recur.
unspaced:
  web:
    max_duplicate_5_grams: none
    max_duplicate_6_grams: none
    max_duplicate_7_grams: none
    max_duplicate_8_grams: none
    max_duplicate_9_grams: none
    max_duplicate_10_grams: 0.5
    max_words: 500000
  edited:
    min_distinct_words: 0.15

# Web thresholds are those of FineWeb-2 (Penedo et al., 2025); for English, of Gopher and FineWeb.
languages:
  it:
    stop_words: di e il la in a del che è della un per nel l' con da i una
    web:
      max_duplicate_lines: 0.246
      max_top_2_gram: 0.198
      max_top_3_gram: 0.156
      max_top_4_gram: 0.133
      max_duplicate_5_grams: 0.144
      max_duplicate_6_grams: 0.136
      max_duplicate_7_grams: 0.127
      max_duplicate_8_grams: 0.118
      max_duplicate_9_grams: 0.109
      min_punctuated_lines: 0.025
      max_newline_ratio: 0.2
      min_mean_word_length: 3
      max_mean_word_length: 21
      min_alphabetic_words: 0.807
      min_stop_words: 2
  en:
    stop_words: the be to of and that have with
    web:
      min_punctuated_lines: 0.12
      max_short_lines: 0.67
      max_duplicate_line_characters: 0.01
      min_mean_word_length: 3
      max_mean_word_length: 10
      min_alphabetic_words: 0.8
      min_stop_words: 2
      max_duplicate_paragraphs: 0.3
      max_duplicate_paragraph_characters: 0.2
    edited:
      min_stop_word_share: 0.02
  es:
    stop_words: de la en el y a que del los se por un con una las su
    web:
      max_duplicate_lines: 0.265
      max_top_2_gram: 0.077
      max_top_3_gram: 0.097
      max_top_4_gram: 0.112
      max_duplicate_5_grams: 0.152
      max_duplicate_6_grams: 0.137
      max_duplicate_7_grams: 0.123
      max_duplicate_8_grams: 0.114
      max_duplicate_9_grams: 0.107
      max_duplicate_10_grams: 0.099
      min_punctuated_lines: 0.3
      max_newline_ratio: 0.171
      min_mean_word_length: 4
      max_mean_word_length: 14
      min_alphabetic_words: 0.825
      min_stop_words: 2
  fr:
    stop_words: de la le et à en l' des du les est d' un une il dans par au
    web:
      max_duplicate_lines: 0.264
      max_top_2_gram: 0.161
      max_top_3_gram: 0.149
      max_top_4_gram: 0.134
      max_duplicate_6_grams: 0.141
      max_duplicate_7_grams: 0.131
      max_duplicate_8_grams: 0.121
      max_duplicate_9_grams: 0.111
      min_punctuated_lines: 0.1
      max_newline_ratio: 0.185
      min_mean_word_length: 2
      max_mean_word_length: 11
      min_alphabetic_words: 0.812
      min_stop_words: 2
  de:
    stop_words: der und die in von im den des mit das er dem als wurde für
    web:
      max_duplicate_lines: 0.263
      max_top_2_gram: 0.169
      max_top_3_gram: 0.153
      max_top_4_gram: 0.137
      max_duplicate_5_grams: 0.141
      max_duplicate_6_grams: 0.134
      max_duplicate_7_grams: 0.126
      max_duplicate_8_grams: 0.117
      max_duplicate_9_grams: 0.108
      max_duplicate_10_grams: 0.098
      max_newline_ratio: 0.152
      max_mean_word_length: 15
      min_alphabetic_words: 0.774
      min_stop_words: 2
    edited:
      min_stop_word_share: 0.02
