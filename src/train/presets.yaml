# Minerva's two shapes, and smaller ones in the same proportions. The vocabulary is the corpus's.
nano: {layers: 2, hidden: 64, intermediate: 224, heads: 4, kv_heads: 2}
tiny: {layers: 4, hidden: 128, intermediate: 448, heads: 4, kv_heads: 2}
mini: {layers: 4, hidden: 256, intermediate: 896, heads: 4, kv_heads: 2}
small: {layers: 8, hidden: 512, intermediate: 1792, heads: 8, kv_heads: 2}
medium: {layers: 12, hidden: 768, intermediate: 2688, heads: 12, kv_heads: 4}
minerva-350m: {layers: 16, hidden: 1152, intermediate: 4032, heads: 16, kv_heads: 4}
minerva-1b: {layers: 16, hidden: 2048, intermediate: 7168, heads: 16, kv_heads: 4}
