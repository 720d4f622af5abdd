// Exact comparison of a seed's time with an edge's, whichever of them is an integer or a float.
#pragma once

#include "ops/ids.h"

namespace edgepack {

enum TimeKind : u32 { kSignedTime, kUnsignedTime, kFloatTime };

struct Time {
  static constexpr u64 kSign = u64{1} << 63;

  u64 bits;  // These are the bits of an i64, a u64 or a double, as `kind` says.
  u32 kind;

  // The time that a stored code stands for.
  static EDGEPACK_HD Time decode(u64 code, u32 kind) {
    if (kind == kUnsignedTime) return {code, kind};
    return {kind == kFloatTime && !(code & kSign) ? ~code : code ^ kSign, kind};
  }

  // The smallest integer, which for dates is NaT; or minus infinity.
  static EDGEPACK_HD Time earliest(u32 kind) {
    return {kind == kFloatTime ? u64{0xfff} << 52 : kind == kSignedTime ? kSign : 0, kind};
  }

  EDGEPACK_HD bool is_nan() const { return kind == kFloatTime && bits << 1 > u64{0x7ff} << 53; }

  // The code of the latest time of `stored` kind that is not after this one, if there is any. Codes order as the
  // times do; table/_columns.py makes the stored ones.
  EDGEPACK_HD bool latest_code(u32 stored, u64& code) const {
    double real = bit_cast<double>(bits);
    if (stored == kFloatTime) {
      bool rounded_up = false;
      if (kind == kSignedTime) {
        real = static_cast<i64>(bits);
        rounded_up = real >= 0x1p63 || static_cast<i64>(real) > static_cast<i64>(bits);
      } else if (kind == kUnsignedTime) {
        real = bits;
        rounded_up = real >= 0x1p64 || static_cast<u64>(real) > bits;
      }
      code = real == 0 ? 0 : bit_cast<u64>(real);
      code = (code & kSign ? ~code : code | kSign) - rounded_up;
      return true;
    }
    u64 whole = bits;
    bool negative = kind == kSignedTime && bits & kSign;
    if (kind == kFloatTime) {
      if (!(real >= -0x1p63)) return false;
      negative = real < 0;
      if (negative)
        whole = static_cast<i64>(real) - (static_cast<double>(static_cast<i64>(real)) > real);
      else
        whole = real >= 0x1p64 ? ~u64{0} : static_cast<u64>(real);
    }
    if (stored == kUnsignedTime) return code = whole, !negative;
    return code = !negative && whole & kSign ? ~u64{0} : whole ^ kSign, true;
  }

  EDGEPACK_HD bool is_at_most(Time other) const {
    u64 own, limit;
    return latest_code(kind, own) && other.latest_code(kind, limit) && own <= limit;
  }
};

// A caller's vector of times. A float's `values` are its bits.
struct Times {
  Ids values;
  u32 kind;

  EDGEPACK_HD Time operator[](u64 i) const {
    u64 bits = values[i];
    if (kind == kFloatTime && values.width == 4) bits = bit_cast<u64, double>(bit_cast<float, u32>(bits));
    return {bits, kind};
  }
};

}  // namespace edgepack
