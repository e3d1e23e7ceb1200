/* x86.c: the x86-64 instruction set, decoded by Zydis. */
#include "agent/binary/x86/x86.h"

#include <elf.h>

struct Decoder {
    ZydisDecoder zydis;
};

static FlowKind flow_kind(const ZydisDecodedInstruction *head)
{
    switch (head->mnemonic) {
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_STOP;
    case ZYDIS_MNEMONIC_NOP:
        return FLOW_PADDING;
    case ZYDIS_MNEMONIC_JMP:
        return head->raw.imm[0].is_relative ? FLOW_JUMP : FLOW_JUMP_INDIRECT;
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    default:
        if (head->meta.category == ZYDIS_CATEGORY_RET)
            return FLOW_RETURN;
        return head->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_NEXT;
    }
}

static Flow flow_of(const ZydisDecodedInstruction *head, uint64_t address)
{
    Flow flow = {.address = address, .size = head->length, .kind = flow_kind(head)};
    const uint64_t next = address + head->length;
    if (head->raw.imm[0].is_relative)
        flow.target = next + head->raw.imm[0].value.u;
    else if ((flow.kind == FLOW_CALL || flow.kind == FLOW_JUMP_INDIRECT) &&
             head->raw.modrm.mod == 0 && head->raw.modrm.rm == 5)
        flow.slot = next + (uint64_t)head->raw.disp.value;
    flow.tests_range =
        head->mnemonic == ZYDIS_MNEMONIC_JNBE || head->mnemonic == ZYDIS_MNEMONIC_JBE;
    return flow;
}

static Flow undecodable(Code code)
{
    return (Flow){.address = code.address, .size = 1, .kind = FLOW_STOP};
}

static Flow read_flow(Code code)
{
    ZydisDecoder zydis;
    ZydisDecodedInstruction head;
    ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&zydis, NULL, code.bytes, code.size, &head)))
        return undecodable(code);
    return flow_of(&head, code.address);
}

/* The jump comes first, or after an endbr64. */
static uint64_t stub_slot(Code code)
{
    const Flow first = read_flow(code);
    if (first.kind != FLOW_NEXT || first.size >= code.size)
        return first.slot;
    const size_t skip = first.size;
    return read_flow((Code){code.address + skip, code.bytes + skip, code.size - skip}).slot;
}

static Decoder *decoder_new(G_GNUC_UNUSED unsigned vector_bits, G_GNUC_UNUSED GError **error)
{
    Decoder *decoder = g_new0(Decoder, 1);
    ZydisDecoderInit(&decoder->zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return decoder;
}

static void decoder_free(Decoder *decoder)
{
    g_free(decoder);
}

static bool decode_full(const Decoder *decoder, Code code, X86Instruction *x86)
{
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeFull(&decoder->zydis, code.bytes, code.size, &x86->head, x86->operands));
}

static bool decode(Decoder *decoder, Code code, Instruction *instruction)
{
    X86Instruction x86;
    if (!decode_full(decoder, code, &x86)) {
        *instruction = instruction_blank(undecodable(code));
        return false;
    }
    *instruction = instruction_blank(flow_of(&x86.head, code.address));
    if (instruction->flow.kind == FLOW_PADDING)
        return true;
    x86_read_operands(&x86, instruction);
    x86_read_effect(&x86, instruction);
    x86_read_work(&x86, instruction);
    return true;
}

static char *format(Decoder *decoder, Arena *arena, Code code, Syntax syntax)
{
    X86Instruction x86;
    return decode_full(decoder, code, &x86) ? x86_format(arena, &x86, code.address, syntax) : NULL;
}

/* PERF_REG_X86_AX and so on, which only an x86 machine's headers define. */
static const uint8_t sample_registers[] = {0, 2, 3, 1, 7, 6, 4, 5, 16, 17, 18, 19, 20, 21, 22, 23};

const InstructionSet instruction_set_x86_64 = {
    .name = "x86-64",
    .elf_machine = EM_X86_64,
    .llvm_triple = "x86_64-linux-gnu",
    .llvm_preamble = ".intel_syntax noprefix\n",
    .fuses_branches = true,
    .general_registers = G_N_ELEMENTS(sample_registers),
    .stack_pointer = X86_RSP,
    .sample_registers = sample_registers,
    /* All but rbx, rsp, rbp and r12 to r15. */
    .call_clobbers = (((RegisterSet)1 << REGISTER_COUNT) - 1) & ~(RegisterSet)0xf038,
    .read_flow = read_flow,
    .stub_slot = stub_slot,
    .decoder_new = decoder_new,
    .decoder_free = decoder_free,
    .decode = decode,
    .format = format,
    .probe = x86_probe,
};
