/* Puts the exported symbols among the writable data, for symbol_withdraw(). */
SECTIONS { .dynsym : { *(.dynsym) } } INSERT AFTER .data;
