# How the names of TI's devices start, and their targets. The first match counts.
F28P55(x|0|9): f28p55
F28[0-9EP]: c28x
F29[HP]|AM26: portable
MSPM0: cortex-m0plus
CC13[15]2: cortex-m4
MSPM33|AM13|CC13[15]4|CC27|CC35: cortex-m33
