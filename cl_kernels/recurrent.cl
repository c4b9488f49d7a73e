// The twins of src/reference/recurrent.h and svdf.h, for floats if IS_REAL and else for int8.
#include "common/cooperative.cl"
#include "common/division.cl"
#include "common/fixed_point.cl"
#include "common/gates.cl"

#pragma import RecurrentPlan::Kind from "src/ops/recurrent_plans.h"

#pragma import Recurrent from "src/opencl/recurrent.cpp"
#pragma import SvdfConstants from "src/opencl/recurrent.cpp"

#if IS_REAL

typedef float Element;
typedef float Sum;
typedef float4 Sums;
typedef float Memory;

static float scaled(float sum, Multiplier factor) { return sum; }
static float finish(float value, OutputStage stage) { return finish_reals((Reals)value, stage).x; }
static float joined(float of_input, float of_state) { return of_input + of_state; }
static float remembered(float feature) { return feature; }

static float rnn_unit(Recurrent plan, float sum) { return plan.is_linear ? finish(sum, plan.stage) : tanh(sum); }

static float gru_unit(Recurrent plan, float update_sum, float reset_sum, float of_input, float of_state, float state) {
  const float update = logistic(update_sum);
  return update * state + (1 - update) * tanh(of_input + logistic(reset_sum) * of_state);
}

static float lstm_cell(Recurrent plan, float admit_sum, float forget_sum, float candidate_sum, float cell) {
  const float forget = logistic(forget_sum);
  const float next = forget * cell + (plan.gates == 4 ? logistic(admit_sum) : 1 - forget) * tanh(candidate_sum);
  return plan.cell_clip > 0 && fabs(next) > plan.cell_clip ? copysign(plan.cell_clip, next) : next;
}

static float lstm_result(Recurrent plan, float sum, float cell) { return logistic(sum) * tanh(cell); }

#else

typedef char Element;
typedef int Sum;
typedef int4 Sums;
typedef short Memory;

static int scaled(int sum, Multiplier factor) { return rescale((Ints)sum, in_all_lanes(factor)).x; }
static int finish(int value, OutputStage stage) { return finish_integers((Ints)value, stage).x; }
static int joined(int of_input, int of_state) { return saturate16(add_sat(saturate16(of_input), of_state)); }
static int remembered(int feature) { return saturate16(feature); }

static int rnn_unit(Recurrent plan, int sum) { return finish(scaled(gate_tanh(sum, 12), plan.factor), plan.stage); }

static int gru_unit(Recurrent plan, int update_sum, int reset_sum, int of_input, int of_state, int state) {
  const int update = gate_logistic(update_sum);
  const int recalled = doubling_high_product((Ints)of_state, (Ints)(gate_logistic(reset_sum) << 16)).x;
  const int candidate = gate_tanh(joined(of_input, recalled), 12);
  const int total =
      add_sat(update * (state - plan.stage.zero_point), scaled(((1 << 15) - update) * candidate, plan.factor));
  return finish(gate_shift(clamp(total, -(1 << 30), 1 << 30), 15), plan.stage);
}

static int lstm_cell(Recurrent plan, int admit_sum, int forget_sum, int candidate_sum, int cell) {
  const int forget = gate_logistic(forget_sum);
  const int admit = plan.gates == 4 ? gate_logistic(admit_sum) : GATE_ONE - forget;
  const int added = gate_shift(admit * gate_tanh(candidate_sum, 12), 30 - plan.cell_fraction_bits);
  const int next = saturate16(gate_shift(forget * cell, 15) + added);
  return plan.cell_limit > 0 ? clamp(next, -plan.cell_limit, plan.cell_limit) : next;
}

static int lstm_result(Recurrent plan, int sum, int cell) {
  return scaled(gate_logistic(sum) * gate_tanh(cell, plan.cell_fraction_bits), plan.factor);
}

#endif

// Integers wrap.
static Sum plus_product(Sum sum, Sum a, Sum b) {
#if IS_REAL
  return sum + a * b;
#else
  return as_int(as_uint(sum) + as_uint(a * b));
#endif
}

// A member's share of the sum.
static Sum weighted(Sum sum, global const Element* weights, global const Element* values, int count, int zero_point) {
  for (int i = MEMBER; i < count; i += MEMBERS) sum = plus_product(sum, weights[i], values[i] - zero_point);
  return sum;
}

static int place_of(Recurrent plan, int sequence, int step) {
  return plan.time_major ? step * plan.batch + sequence : sequence * plan.steps + step;
}

// A pass runs `pass_length` steps. The items of a sequence share out its units, and are all in one work-group unless
// that length is 1. Or else each unit has a work-group, which shares out its sums, and the length is 1.
// `factors` has those of the input's sums, then those of the state's, four of each.
kernel void recurrent(uint2 items, int pass_length, Recurrent plan, global const Multiplier* factors, TENSOR(input),
                      TENSOR(weights), TENSOR(recurrent_weights), TENSOR(bias), TENSOR(state), TENSOR(cell),
                      TENSOR(output), TENSOR(next_state), TENSOR(next_cell)) {
  FOLD_MEMORY(Sum, shared);
#ifdef COOPERATIVE
  const int sequence = LINE / plan.units;
  const int first = LINE % plan.units;
  const int stride = plan.units;
  pass_length = 1;  // It is already, but now the compiler knows that there is no loop.
#else
  const int sequence = get_global_id(1);
  const int first = get_global_id(0);
  const int stride = max(items.x, (uint)get_local_size(0));
#endif
  const bool adds_bias = bias_buffer && MEMBER == 0;
  const int start = sequence * plan.units;
  const int first_step = get_global_id(2) * pass_length;
  const int end_step = first_step + (pass_length == 1 ? 1 : min(pass_length, plan.steps - first_step));
  for (int step = first_step; step < end_step; ++step) {
    const int place = place_of(plan, sequence, step);
    global const Element* state =
        step == 0 ? PLUS(Element, ELEMENTS(Element, state), start)
                  : PLUS(Element, ELEMENTS(Element, output), place_of(plan, sequence, step - 1) * plan.units);
    for (int unit = first; unit < plan.units; unit += stride) {
      // The last gates come last, so that an LSTM with three has the places of one with four.
      Sums sums = 0;
      Sum of_input = 0;
      Sum of_state = 0;
      for (int gate = 0; gate < plan.gates; ++gate) {
        const int row = gate * plan.units + unit;
        of_input = adds_bias ? ELEMENTS(Sum, bias)[row] : 0;
        of_state = adds_bias && plan.kind == GRU ? ELEMENTS(Sum, bias)[plan.gates * plan.units + row] : 0;
        of_input =
            weighted(of_input, ELEMENTS(Element, weights) + row * plan.depth,
                     PLUS(Element, ELEMENTS(Element, input), place * plan.depth), plan.depth, plan.input_zero_point);
        of_state = weighted(of_state, ELEMENTS(Element, recurrent_weights) + row * plan.units, state, plan.units,
                            plan.stage.zero_point);
        FOLD_MEMBERS(Sum, shared, MEMBERS, of_input, plus_product(a, b, 1));
        FOLD_MEMBERS(Sum, shared, MEMBERS, of_state, plus_product(a, b, 1));
        of_input = scaled(of_input, factors[gate]);
        of_state = scaled(of_state, factors[4 + gate]);
        sums = (Sums)(sums.yzw, joined(of_input, of_state));
      }
      if (MEMBER != 0) continue;
      Element result;
      if (plan.kind == RNN) {
        result = rnn_unit(plan, sums.s3);
      } else if (plan.kind == GRU) {
        result = gru_unit(plan, sums.s1, sums.s2, of_input, of_state, state[unit]);
      } else {
        global Memory* next = ELEMENTS(Memory, next_cell) + start + unit;
        *next = lstm_cell(plan, sums.s0, sums.s1, sums.s2, step == 0 ? ELEMENTS(Memory, cell)[start + unit] : *next);
        result = finish(lstm_result(plan, sums.s3, *next), plan.stage);
      }
      ELEMENTS(Element, output)[place * plan.units + unit] = result;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
  }
  if (end_step < plan.steps || MEMBER != 0) return;
  global const Element* last = ELEMENTS(Element, output) + place_of(plan, sequence, plan.steps - 1) * plan.units;
  for (int unit = first; unit < plan.units; unit += stride) ELEMENTS(Element, next_state)[start + unit] = last[unit];
}

// Each item computes one unit, and has its filters' memory to itself.
kernel void svdf(uint items, SvdfConstants plan, TENSOR(input), TENSOR(feature_weights), TENSOR(time_weights),
                 TENSOR(bias), TENSOR(state), TENSOR(output), TENSOR(next_state)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const int unit = item % plan.units;
  global const Element* input = ELEMENTS(Element, input) + item / plan.units * plan.depth;
  int at = item * plan.rank * plan.memory;
  Sum sum = bias_buffer ? ELEMENTS(Sum, bias)[unit] : 0;
  for (int filter = unit * plan.rank; filter < (unit + 1) * plan.rank; ++filter) {
    const Sum feature =
        weighted(0, ELEMENTS(Element, feature_weights) + filter * plan.depth, input, plan.depth, plan.input_zero_point);
    for (int age = 0; age < plan.memory; ++age, ++at) {
      const Memory value =
          age + 1 < plan.memory ? ELEMENTS(Memory, state)[at + 1] : remembered(scaled(feature, plan.feature_factor));
      ELEMENTS(Memory, next_state)[at] = value;
      sum = plus_product(sum, ELEMENTS(Memory, time_weights)[filter * plan.memory + age], value);
    }
  }
  ELEMENTS(Element, output)[item] = finish(scaled(sum, plan.factor), plan.stage);
}
