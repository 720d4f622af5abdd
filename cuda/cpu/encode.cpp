#include "cpu/encode.h"

namespace edgepack::cpu {
namespace {

template <class Sink>
void put_sequence(Sink& sink, const u64* numbers, u64 size, bool ascending, Packed::Group* groups) {
  for (u64 i = 0; i < size; i += Packed::kGroup) {
    auto group = put_group(sink, numbers + i, lesser<u64>(size - i, Packed::kGroup), ascending);
    if (groups) groups[i / Packed::kGroup] = group;
  }
}

template <class Statistics, class... Codecs>
void add_statistics(std::vector<std::unique_ptr<Statistics>>& statistics, AnyCodec<Codecs...>) {
  statistics.reserve(sizeof...(Codecs));
  (statistics.emplace_back(Codecs::new_statistics()), ...);
}

template <class Statistics, class... Arguments>
std::vector<Coding> proposals(const std::vector<std::unique_ptr<Statistics>>& statistics, Arguments... arguments) {
  std::vector<Coding> codings;
  for (const auto& each : statistics)
    for (Coding& coding : each->propose(arguments...))
      if (std::find(codings.begin(), codings.end(), coding) == codings.end()) codings.push_back(coding);
  return codings;
}

}  // namespace

u64 measure_sequence(const u64* numbers, u64 size, bool ascending) {
  BitCounter counter;
  put_sequence(counter, numbers, size, ascending, nullptr);
  return counter.at / 64 + kPaddingWords;
}

u64 encode_sequence(const u64* numbers, u64 size, bool ascending, Packed::Group* groups, u64* differences) {
  BitWriter writer(differences);
  put_sequence(writer, numbers, size, ascending, groups);
  return writer.at / 64;
}

void decode_sequence(Packed sequence, u32 size, bool ascending, u64* numbers) {
  for (u32 i = 0; i < size; ++i) numbers[i] = sequence[i] + (ascending ? i % Packed::kGroup : 0);
}

u64 Rows::find_offsets(const u64* edges, u64 size, u64* offsets) {
  u64 filled = size > 0;
  offsets[0] = 0;
  for (u64 begin = 1, end; begin < size; begin = end) {
    end = lesser<u64>(begin + 8, size);
    if ((edges[begin - 1] ^ edges[end - 1]) >> 32 == 0) continue;  // These are all of one row.
    for (u64 i = begin; i < end; ++i) offsets[filled] = i, filled += (edges[i - 1] ^ edges[i]) >> 32 != 0;
  }
  offsets[filled] = size;
  return filled;
}

u64 encode_fields(const u64* fields, u64 size, u32 width, u64* bits) {
  BitWriter writer(bits);
  for (u64 i = 0; i < size; ++i) writer.put(fields[i], width);
  writer.end_word();
  return writer.at / 64;
}

std::vector<Coding> list_codecs(bool largest) { return extreme_codings(ListCodec{}, largest); }
std::vector<Coding> column_codecs(bool largest) { return extreme_codings(ColumnCodec{}, largest); }
std::vector<Coding> order_codecs(bool largest) { return extreme_codings(OrderCodec{}, largest); }

ListCandidates::ListCandidates() { add_statistics(statistics_, ListCodec{}); }

void ListCandidates::add(const Rows& rows) {
  for (auto& each : statistics_) each->add(rows);
}

std::vector<Coding> ListCandidates::candidates(const ListShape& shape) const { return proposals(statistics_, shape); }

ColumnCandidates::ColumnCandidates() { add_statistics(statistics_, ColumnCodec{}); }

void ColumnCandidates::add(const Rows& rows, const u64* values) {
  for (auto& each : statistics_) each->add(rows, values);
}

std::vector<Coding> ColumnCandidates::candidates(bool searched) const { return proposals(statistics_, searched); }

bool can_encode_lists(const Coding& coding, const Rows& rows) {
  ListCodec codec;
  assign(codec, coding);
  return codec.visit([&](const auto& codec) { return codec.can_encode(rows); });
}

bool can_encode_column(const Coding& coding, const Rows& rows, const u64* values) {
  ColumnCodec codec;
  assign(codec, coding);
  return codec.visit([&](const auto& codec) { return codec.can_encode(rows, values); });
}

u64 encode_lists(const Coding& coding, const Rows& rows, u64* starts, u64* bits) {
  ListCodec codec;
  assign(codec, coding);
  return codec.visit([&](const auto& codec) { return codec.encode(rows, starts, bits); });
}

u64 encode_column(const Coding& coding, const Rows& rows, const u64* values, u64* starts, u64* bits) {
  ColumnCodec codec;
  assign(codec, coding);
  return codec.visit([&](const auto& codec) { return codec.encode(rows, values, starts, bits); });
}

u64 encode_order(const Coding& coding, const Rows& rows, const u64* entries, u64* starts, u64* bits) {
  OrderCodec codec;
  assign(codec, coding);
  return codec.held.first.encode(rows, entries, starts, bits);
}

// The writer takes the smallest coding, so the bound of the first codec, which stores anything, holds for all.

double most_list_bits(double nodes, double edges) { return ListCodec{}.held.first.most_bits(nodes, edges); }

double most_column_bits(double nodes, double edges, u32 width) {
  return ColumnCodec{}.held.first.most_bits(nodes, edges, width);
}

}  // namespace edgepack::cpu
