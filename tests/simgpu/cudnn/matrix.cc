#include "cudnn/matrix.h"

namespace simgpu {
namespace {

// Four doubles: one AVX register.
using Lanes = double __attribute__((vector_size(32)));

// Sums a tile of kRows by kWidth values of type T in registers.
template <typename T, int kRows, int kWidth>
void AddTile(const double* a, const Matrix& b, int column, double* sum) {
  const size_t depth = b.rows();
  const size_t stride = b.columns();
  constexpr int kLanes = sizeof(T) / sizeof(double);
  T tile[kRows][kWidth] = {};
  for (size_t k = 0; k < depth; ++k) {
#pragma unroll
    for (int j = 0; j < kWidth; ++j) {
      T factor;
      __builtin_memcpy(&factor, b[k] + column + j * kLanes, sizeof factor);
#pragma unroll
      for (int i = 0; i < kRows; ++i) tile[i][j] += a[i * depth + k] * factor;
    }
  }
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < kWidth; ++j) {
      double* at = sum + i * stride + column + j * kLanes;
      T total;
      __builtin_memcpy(&total, at, sizeof total);
      total += tile[i][j];
      __builtin_memcpy(at, &total, sizeof total);
    }
  }
}

// Covers every column: wide tiles first, then narrower ones for what is left.
template <int kRows, int kWidth>
void AddRows(const double* a, const Matrix& b, double* sum) {
  int column = 0;
  for (; column + 4 * kWidth <= b.columns(); column += 4 * kWidth) {
    AddTile<Lanes, kRows, kWidth>(a, b, column, sum);
  }
  for (; column + 4 <= b.columns(); column += 4) {
    AddTile<Lanes, kRows, 1>(a, b, column, sum);
  }
  for (; column < b.columns(); ++column) {
    AddTile<double, kRows, 1>(a, b, column, sum);
  }
}

}  // namespace

Matrix Matrix::Transposed() const {
  Matrix result(columns_, rows_);
  for (int i = 0; i < rows_; ++i) {
    for (int j = 0; j < columns_; ++j) result[j][i] = (*this)[i][j];
  }
  return result;
}

void AddProduct(int rows, const double* a, const Matrix& b, double* sum) {
  size_t row = 0;
  const size_t end = rows;
  for (; row + 4 <= end; row += 4) {
    AddRows<4, 2>(a + row * b.rows(), b, sum + row * b.columns());
  }
  for (; row < end; ++row) {
    AddRows<1, 8>(a + row * b.rows(), b, sum + row * b.columns());
  }
}

}  // namespace simgpu
