/* work.c: what kind of work an AArch64 instruction does, and on how many elements. */
#include "agent/binary/aarch64/aarch64.h"

/* The first match counts. */
static const struct {
    const char *names;
    Work work;
} works[] = {
    {"mov movi mvni movk movz movn movprfx fmov adr adrp sxtw ptrue pfalse", WORK_COPY},
    {"add* sub* fadd* fsub* fabd fcadd inc* dec*", WORK_ADD},
    {"cmp* cmn tst ccm* fcmp* fccmp* fcme* fcmg* fcml fcmle fcmlt fcmne fcmuo fac* cmeq cmg* "
     "cmh* cml* cmtst while* ptest",
     WORK_COMPARE},
    {"mul fmul* fnmul smul* umul*", WORK_MULTIPLY},
    {"madd msub mla mls mad msb smadd* umadd* smsub* umsub* fmad* fmsub fmsb fmla* fmls* fnmad* "
     "fnmsub fnmsb fnmla fnmls fcmla",
     WORK_FUSED},
    {"fdiv* sdiv* udiv*", WORK_DIVIDE},
    {"fsqrt", WORK_ROOT},
    {"fcvt* scvtf ucvtf sshll* ushll* sxt* uxt* xtn* sunpk* uunpk*", WORK_CONVERT},
    {"dup* ins* ext zip* uzp* trn* tbl tbx rev rev64 splice umov smov last* clast* punpk*",
     WORK_SHUFFLE},
    {"prf* bti hint pac* aut*", WORK_NONE},
};

static Work work_of(const Statement *statement)
{
    for (size_t i = 0; i < G_N_ELEMENTS(works); i++)
        if (aarch64_is(statement, works[i].names))
            return works[i].work;
    return WORK_OTHER;
}

/* The widest of its floating-point and vector operands outside brackets, or NULL. */
static const Operand *widest_vector(const Statement *statement)
{
    const Operand *widest = NULL;
    for (size_t i = 0; i < statement->count; i++) {
        const Operand *operand = &statement->operands[i];
        if (register_is_vector(operand->reg) && !operand->is_address &&
            (!widest || operand->bits > widest->bits ||
             (operand->bits == widest->bits && operand->element_bits > widest->element_bits)))
            widest = operand;
    }
    return widest;
}

static void read_shape(const Statement *statement, Instruction *instruction)
{
    const Operand *vector = widest_vector(statement);
    const Operand *shape = vector ? vector : &statement->operands[0];
    instruction->bits = shape->bits;
    instruction->element_bits = shape->element_bits ? MIN(shape->element_bits, 64) : 64;
    instruction->source_element_bits = statement->operands[1].kind == OPERAND_NEON
                                           ? statement->operands[1].element_bits
                                           : instruction->element_bits;
    instruction->is_packed = vector && shape->bits > instruction->element_bits;
    if (!vector)
        instruction->unit = shape->kind == OPERAND_PREDICATE ? UNIT_MASK : UNIT_GENERAL;
    else if (aarch64_is(statement, "f* scvtf ucvtf ld* st*"))
        instruction->unit = UNIT_FLOAT;
    else
        instruction->unit = UNIT_VECTOR_INTEGER;
}

static Register addend_of(const Statement *statement)
{
    const bool is_last =
        statement->count == 4 && !aarch64_is(statement, "fmla fmls fnmla fnmls mla mls fcmla");
    return statement->operands[is_last ? 3 : 0].reg;
}

void aarch64_read_work(const Statement *statement, Instruction *instruction)
{
    const bool is_unbounded =
        aarch64_is(statement, "svc dmb dsb isb wfe yield ldx* ldax* stx* stlx* cas* swp* ldadd*");
    instruction->form = is_unbounded ? 0 : statement->form;
    if (instruction->flow.kind != FLOW_NEXT) {
        instruction->work = WORK_CONTROL;
        return;
    }
    read_shape(statement, instruction);
    instruction->work =
        instruction_touches_memory(instruction) ? WORK_TRANSFER : work_of(statement);
    if (instruction->work == WORK_TRANSFER &&
        instruction->access.bytes == instruction->access.element_bytes) {
        instruction->is_packed = false;
        instruction->bits = instruction->element_bits = instruction->access.bytes * 8;
    }
    if (instruction->work == WORK_FUSED)
        instruction->effect.addend = addend_of(statement);
    if (instruction->work == WORK_DIVIDE && statement->count >= 3)
        instruction->effect.sources[1] =
            statement->operands[statement->count - (aarch64_is(statement, "fdivr") ? 2 : 1)].reg;
    instruction->is_extreme = aarch64_is(statement, "fmax* fmin* smax* smin* umax* umin*");
    instruction->is_bitwise = instruction->unit == UNIT_VECTOR_INTEGER &&
                              aarch64_is(statement, "and orr eor bic bsl bit bif");
    instruction->is_masked =
        instruction->is_packed && (uint16_t)(instruction->reads >> REGISTER_MASK);
}
