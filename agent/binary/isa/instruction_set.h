/* instruction_set.h: what the analysis needs of an instruction set. */
#pragma once

#include "agent/binary/isa/instruction.h"
#include "common/arena.h"
#include "common/error.h"

typedef struct Decoder Decoder;

typedef struct {
    const char *name;
    unsigned elf_machine;
    Register stack_pointer;
    RegisterSet call_clobbers;

    /* Never fails: bytes that are no instruction are FLOW_STOP. `code` is not empty. */
    Flow (*read_flow)(Code code);
    /* The address of the pointer that the linker's stub at `code` jumps through, or 0. */
    uint64_t (*stub_slot)(Code code);

    /* `vector_bits` is the length of scalable vectors. */
    Decoder *(*decoder_new)(unsigned vector_bits, GError **error);
    void (*decoder_free)(Decoder *decoder);
    /* Fills `instruction` even if it fails, with one that does nothing. */
    bool (*decode)(Decoder *decoder, Code code, Instruction *instruction);
} InstructionSet;

extern const InstructionSet instruction_set_x86_64;
