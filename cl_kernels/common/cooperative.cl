// One source for two ways to compute a line, such as a row of a softmax: by one work-item, or by a whole work-group of
// at most COOPERATIVE items. Those take every MEMBERS-th piece of the line, so that neighbours read neighbouring bytes,
// and then combine their results in local memory. src/opencl/cooperative.h is the host's side.

#ifdef COOPERATIVE

// The grid is one work-group wide, and has a row for each line.
typedef uint2 Lines;
#define LINE ((uint)get_global_id(1))
#define IS_SPARE_ITEM(lines) false
#define MEMBER ((int)get_local_id(0))
#define MEMBERS ((int)get_local_size(0))
// It must stand in the kernel's outermost block. Do not pass the memory to a function: if that is not inlined, PoCL
// lets different work-groups share it.
#define FOLD_MEMORY(Type, name) local Type name[COOPERATIVE]

// Combines the `value` of the first `count` members as a tree, and leaves the result in that of every member. All must
// reach it. `combined` is an expression in `a` and `b`.
#define FOLD_MEMBERS(Type, memory, count, value, combined)    \
  do {                                                        \
    memory[MEMBER] = value;                                   \
    barrier(CLK_LOCAL_MEM_FENCE);                             \
    for (int live = count; live > 1; live = (live + 1) / 2) { \
      const int partner = MEMBER + (live + 1) / 2;            \
      if (partner < live) {                                   \
        const Type a = memory[MEMBER];                        \
        const Type b = memory[partner];                       \
        memory[MEMBER] = combined;                            \
      }                                                       \
      barrier(CLK_LOCAL_MEM_FENCE);                           \
    }                                                         \
    value = memory[0];                                        \
    barrier(CLK_LOCAL_MEM_FENCE);                             \
  } while (0)

#else

typedef uint Lines;
#define LINE ((uint)get_global_id(0))
#define IS_SPARE_ITEM(lines) (LINE >= (lines))
#define MEMBER 0
#define MEMBERS 1
#define FOLD_MEMORY(Type, name) local Type* const name = 0
#define FOLD_MEMBERS(Type, memory, count, value, combined) (void)(memory)

#endif
