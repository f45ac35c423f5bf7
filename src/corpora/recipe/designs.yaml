# Section shares of reference corpora. Each design's weights are scaled to sum to 100%.
coris: {press: 38, fiction: 25, academic: 12, legal: 10, miscellanea: 10, ephemera: 5}
brown: {press: 17.6, general_prose: 41.2, learned: 16.0, fiction: 25.2}
coca: {spoken: 20, fiction: 20, magazine: 20, newspaper: 20, academic: 20}
syn2020: {fiction: 1, non_fiction: 1, press: 1}
corpes: {books: 40, periodicals: 40, internet: 7.5, miscellaneous: 2.5, spoken: 10}
