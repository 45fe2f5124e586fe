/* Names, files and lines of Ruby's methods and blocks, as its backtraces have them since 3.4. */
#ifndef RUNTIME_RUBY_METHODS_H
#define RUNTIME_RUBY_METHODS_H

#include "base/buffer.h"
#include "runtime/ruby/heap.h"
#include "runtime/witness.h"

/* An instruction sequence: the code of a method, a block, a class's body or a file. */
struct ruby_iseq {
	struct witness witness;
	uint32_t function;
	bool is_final; /* else its class may yet be learnt from another frame */
	uint64_t code;
	uint32_t code_words;
	struct buffer lines, starts; /* Ruby's iseq_insn_info_entry array and succ_index_table */
};

struct ruby_c_method {
	struct witness witness;
	uint32_t function;
	uint64_t code;
};

DEFINE_MAP(ruby_iseq_map, uint64_t, struct ruby_iseq);
DEFINE_MAP(ruby_c_method_map, uint64_t, struct ruby_c_method);

struct ruby_methods {
	struct ruby_heap heap;
	struct ruby_iseq_map iseqs;
	struct ruby_c_method_map c_methods;
	size_t kept_bytes;
	uint64_t now_ns; /* of the sample in hand */
};

/* Forgets what it has read, and stays ready for use. */
void ruby_methods_deinit(struct ruby_methods *methods);

/* These are NULL if it cannot be read, and good until the next call. */
const struct ruby_iseq *ruby_iseq_of(struct ruby_methods *methods,
				     const struct ruby_frame_reading *frame);
const struct ruby_c_method *ruby_c_method_of(struct ruby_methods *methods, uint64_t entry);

/* 0 if it is not known. */
uint32_t ruby_iseq_line(const struct ruby_iseq *iseq, uint64_t pc);

#endif
