# x86-64 code whose return address is given, in turn, by each operator of DWARF expressions.
	.text
	.set operator, 0x03
	.rept 0x30 - 0x03
	.cfi_startproc
	# val_expression rip: lit3, breg7 8, the operator, and nops that serve as its operand
	.cfi_escape 0x16, 16, 12, 0x33, 0x77, 8, operator, 0x96, 0x96, 0x96, 0x96, 0x96, 0x96, 0x96, 0x96
	nop
	nop
	.cfi_endproc
	.set operator, operator + 1
	.endr
