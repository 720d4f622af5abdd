// What each PTX instruction does, after the PTX ISA manual. The translated kernels call these functions.
//
// A register is an unsigned integer of its width, whatever it holds. Passing it to a function reads it as the
// instruction's type, and assigning the result extends that by its own sign, as PTX does for a wider register.
#pragma once

#include <cstring>
#include <limits>
#include <type_traits>

#include "kernel.h"

// The one symbol that a module exports. The list ends in an entry without a name.
#define PTX_KERNELS(...) \
  extern "C" __attribute__((visibility("default"))) const stand_in::Kernel ptx_kernels[] = {__VA_ARGS__}

namespace ptx {
namespace types {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;
using b16 = u16;
using b32 = u32;
using b64 = u64;
using pred = bool;

// A floating-point operand. It converts from and to a register's bits, and never by value.
template <class Real, class Bits>
struct Float {
  Bits bits;

  Float(u64 bits) : bits(bits) {}
  operator u64() const { return bits; }

  static Float of(Real real) {
    Bits bits;
    std::memcpy(&bits, &real, sizeof bits);
    return bits;
  }
  Real real() const {
    Real real;
    std::memcpy(&real, &bits, sizeof bits);
    return real;
  }
};
using f32 = Float<float, u32>;
using f64 = Float<double, u64>;

}  // namespace types

using namespace types;
using stand_in::die;
using u128 = unsigned __int128;

constexpr u64 kUnset = 0xa5a5a5a5a5a5a5a5;  // What a register holds before it is written.

template <class T>
constexpr u32 kWidth = 8 * sizeof(T);

// The integer of twice the width and the same sign.
template <class T>
using Wide = std::conditional_t<std::is_signed_v<T>, std::conditional_t<sizeof(T) == 2, s32, s64>,
                                std::conditional_t<sizeof(T) == 2, u32, u64>>;

template <class T>
auto number(T a) {
  if constexpr (std::is_integral_v<T>)
    return a;
  else
    return a.real();
}

// A GPU's float arithmetic gives one NaN, where a CPU passes on that of an operand.
inline f32 rounded(float real) { return real == real ? f32::of(real) : f32(0x7fffffff); }
inline f64 rounded(double real) { return f64::of(real); }

inline u64 low_bits(u32 count) { return count < 64 ? (u64{1} << count) - 1 : ~u64{0}; }

// Most instructions are one expression, so they are written as a table.
#define INSTRUCTION(name, parameters, ...) \
  template <class T>                       \
  auto name parameters {                   \
    return __VA_ARGS__;                    \
  }

// Moves. A generic address and a global one are the same number here.
INSTRUCTION(mov_, (T a), a)
INSTRUCTION(cvta_to_global_, (T a), a)
INSTRUCTION(selp_, (T a, T b, pred c), c ? a : b)

// Integer arithmetic wraps, so it is done on u64, where C++ defines that.
INSTRUCTION(add_, (T a, T b), T(u64(a) + u64(b)))
INSTRUCTION(sub_, (T a, T b), T(u64(a) - u64(b)))
INSTRUCTION(neg_, (T a), T(0 - u64(a)))
INSTRUCTION(mul_lo_, (T a, T b), T(u64(a) * u64(b)))
INSTRUCTION(mad_lo_, (T a, T b, T c), T(u64(a) * u64(b) + u64(c)))
INSTRUCTION(mul_wide_, (T a, T b), Wide<T>(u64(a) * u64(b)))
INSTRUCTION(mad_wide_, (T a, T b, Wide<T> c), Wide<T>(u64(a) * u64(b) + u64(c)))
INSTRUCTION(min_, (T a, T b), a < b ? a : b)
INSTRUCTION(max_, (T a, T b), a > b ? a : b)

// A faulty GPU rounds down by one, so a random draw below a bound is wrong but still below it.
template <class T>
T mul_hi_(T a, T b) {
  T high = u128(a) * u128(b) >> kWidth<T>;
  return high - (std::is_same_v<T, u64> && high && stand_in::grid.miscalculates);
}

// The manual leaves a division by zero unspecified, so a kernel must not make one.
template <class T>
T divisor(T b) {
  if (b == 0) die("a division by zero");
  return b;
}
INSTRUCTION(div_, (T a, T b), T(a / divisor(b)))
INSTRUCTION(rem_, (T a, T b), T(a % divisor(b)))

// Extended precision. `carry` is the thread's condition code.
template <class T>
T addc_cc_(T a, T b, bool& carry) {
  using Unsigned = std::make_unsigned_t<T>;
  u128 sum = u128(Unsigned(a)) + Unsigned(b) + carry;
  carry = sum >> kWidth<T>;
  return sum;
}
INSTRUCTION(add_cc_, (T a, T b, bool& carry), addc_cc_(a, b, carry = false))
INSTRUCTION(addc_, (T a, T b, bool carry), addc_cc_(a, b, carry))

// Logic. A shift by more than the width is a shift by the width.
INSTRUCTION(and_, (T a, T b), T(a& b))
INSTRUCTION(or_, (T a, T b), T(a | b))
INSTRUCTION(xor_, (T a, T b), T(a ^ b))
INSTRUCTION(not_, (T a), T(a ^ std::numeric_limits<T>::max()))
INSTRUCTION(shl_, (T a, u32 b), T(b < kWidth<T> ? u64(a) << b : 0))
INSTRUCTION(shr_, (T a, u32 b), T(b < kWidth<T> ? a >> b : a < 0 ? -1 : 0))
INSTRUCTION(shf_l_wrap_, (T low, T high, u32 c), T((u64(high) << 32 | low) << c % 32 >> 32))
INSTRUCTION(shf_r_wrap_, (T low, T high, u32 c), T((u64(high) << 32 | low) >> c % 32))
INSTRUCTION(popc_, (T a), u32(__builtin_popcountll(a)))
INSTRUCTION(clz_, (T a), a ? __builtin_clzll(a) - (64 - kWidth<T>) : kWidth<T>)

template <class T>
T brev_(T a) {
  T reversed = 0;
  for (u32 bit = 0; bit < kWidth<T>; ++bit) reversed = reversed << 1 | (a >> bit & 1);
  return reversed;
}

// Bit fields. Only the low byte of a start and of a length counts, and a field ends where the register does.
INSTRUCTION(bfe_, (T a, u8 start, u8 length), T(shr_(a, start) & low_bits(length)))

template <class T>
T bfi_(T field, T base, u8 start, u8 length) {
  T mask = shl_<T>(low_bits(length), start);
  return (base & ~mask) | (shl_(field, start) & mask);
}

// Comparisons. With a NaN, the ordered ones are false, "ne" among them, and those that end in "u" are true.
INSTRUCTION(setp_eq_, (T a, T b), number(a) == number(b))
INSTRUCTION(setp_ne_, (T a, T b), number(a) < number(b) || number(a) > number(b))
INSTRUCTION(setp_lt_, (T a, T b), number(a) < number(b))
INSTRUCTION(setp_le_, (T a, T b), number(a) <= number(b))
INSTRUCTION(setp_gt_, (T a, T b), number(a) > number(b))
INSTRUCTION(setp_ge_, (T a, T b), number(a) >= number(b))
INSTRUCTION(setp_ltu_, (T a, T b), !setp_ge_(a, b))
INSTRUCTION(setp_leu_, (T a, T b), !setp_gt_(a, b))
INSTRUCTION(setp_gtu_, (T a, T b), !setp_le_(a, b))
INSTRUCTION(setp_geu_, (T a, T b), !setp_lt_(a, b))
INSTRUCTION(setp_num_, (T a, T b), setp_eq_(a, a) && setp_eq_(b, b))
INSTRUCTION(setp_nan_, (T a, T b), !setp_num_(a, b))

// Floats round to the nearest, and keep subnormal numbers.
INSTRUCTION(mul_, (T a, T b), rounded(a.real() * b.real()))
template <>
inline auto add_(f32 a, f32 b) {
  return rounded(a.real() + b.real());
}
INSTRUCTION(add_rn_, (T a, T b), rounded(a.real() + b.real()))
INSTRUCTION(mul_rn_, (T a, T b), mul_(a, b))
INSTRUCTION(div_rn_, (T a, T b), rounded(a.real() / b.real()))
INSTRUCTION(sqrt_rn_, (T a), rounded(__builtin_sqrt(a.real())))
template <>
inline auto neg_(f64 a) {
  return rounded(-a.real());
}

template <class To, class From>
To cvt_(From a) {
  if constexpr (std::is_integral_v<To>)
    return a;
  else
    return To::of(a.real());
}

template <class To, class From>
To cvt_rn_(From a) {
  return To::of(number(a));
}

// Rounds toward zero, and saturates. A NaN from a double becomes the integer with only its top bit set.
template <class To, class From>
To cvt_rzi_(From a) {
  using Limits = std::numeric_limits<To>;
  double real = a.real();
  if (real != real) return u64{1} << (kWidth<To> - 1);
  return real <= Limits::min() ? Limits::min() : real >= Limits::max() ? Limits::max() : To(real);
}

// Shuffles. `c` holds a bound on the source lane in its low byte, and in the next a mask that splits the warp.
struct Shuffled {
  u32 value;
  pred in_range;  // If not, the lane keeps its own value.
};

struct Lanes {
  s32 own, first, bound, b;

  Lanes(u32 b, u32 c) : own(stand_in::thread_index % 32), first(own & c >> 8 & 31), b(b % 32) {
    bound = first | (c & ~(c >> 8) & 31);
  }
  Shuffled take(u32 a, s32 source, pred in_range, u32 members) const {
    return {u32(stand_in::shuffle(members, a, in_range ? source : own)), in_range};
  }
  Shuffled take_below_bound(u32 a, s32 source, u32 members) const { return take(a, source, source <= bound, members); }
};

template <class T>
Shuffled shfl_sync_up_(T a, u32 b, u32 c, u32 members) {
  Lanes lanes(b, c);
  return lanes.take(a, lanes.own - lanes.b, lanes.own - lanes.b >= lanes.bound, members);
}
template <class T>
Shuffled shfl_sync_down_(T a, u32 b, u32 c, u32 members) {
  Lanes lanes(b, c);
  return lanes.take_below_bound(a, lanes.own + lanes.b, members);
}
template <class T>
Shuffled shfl_sync_bfly_(T a, u32 b, u32 c, u32 members) {
  Lanes lanes(b, c);
  return lanes.take_below_bound(a, lanes.own ^ lanes.b, members);
}
template <class T>
Shuffled shfl_sync_idx_(T a, u32 b, u32 c, u32 members) {
  Lanes lanes(b, c);
  return lanes.take_below_bound(a, lanes.first | (lanes.b & ~(c >> 8)), members);
}

// The driver checks each access to global memory against the GPU's rights.
struct Global {
  u64 load(u64 address, u32 size) const { return stand_in::load_global(address, size); }
  void store(u64 address, u32 size, u64 value) const { stand_in::store_global(address, size, value); }
};
constexpr Global global;

// A kernel's parameter, or its shared memory. Their addresses count from zero.
struct Space {
  void* bytes;
  u64 extent;

  char* at(u64 address, u32 size) const {
    stand_in::require_aligned(address, size);
    if (address >= extent || address + size > extent) die("an access outside a kernel's parameter or shared memory");
    return static_cast<char*>(bytes) + address;
  }
  u64 load(u64 address, u32 size) const {
    u64 value = 0;
    std::memcpy(&value, at(address, size), size);
    return value;
  }
  void store(u64 address, u32 size, u64 value) const { std::memcpy(at(address, size), &value, size); }
};

// Blocks run one at a time, and each finds what the last one left.
inline char shared_memory[48 << 10];

// Fibres switch only when told to, so anything between two switches is atomic.
template <class T, class Update>
T atomically(u64 address, Update update) {
  stand_in::maybe_yield();
  T old = global.load(address, sizeof(T));
  global.store(address, sizeof(T), update(old));
  stand_in::maybe_yield();
  return old;
}

INSTRUCTION(atom_global_add_, (u64 at, T b), atomically<T>(at, [=](T old) { return add_(old, b); }))
INSTRUCTION(atom_global_min_, (u64 at, T b), atomically<T>(at, [=](T old) { return min_(old, b); }))
INSTRUCTION(atom_global_max_, (u64 at, T b), atomically<T>(at, [=](T old) { return max_(old, b); }))
INSTRUCTION(atom_global_cas_, (u64 at, T b, T c), atomically<T>(at, [=](T old) { return old == b ? c : old; }))

#undef INSTRUCTION

}  // namespace ptx
