// A small dense matrix of doubles, and the one product that the RNNs need.
#ifndef SIMGPU_CUDNN_MATRIX_H_
#define SIMGPU_CUDNN_MATRIX_H_

#include <cstddef>
#include <vector>

namespace simgpu {

using Vector = std::vector<double>;

// Row-major; matrix[row] points at a row.
class Matrix {
 public:
  Matrix() = default;
  Matrix(int rows, int columns)
      : rows_(rows), columns_(columns), values_(size_t{1} * rows * columns) {}
  Matrix(int rows, int columns, const double* values)
      : rows_(rows),
        columns_(columns),
        values_(values, values + size_t{1} * rows * columns) {}

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  size_t size() const { return values_.size(); }
  double* operator[](size_t row) { return values_.data() + row * columns_; }
  const double* operator[](size_t row) const {
    return values_.data() + row * columns_;
  }

  Matrix Transposed() const;

 private:
  int rows_ = 0;
  int columns_ = 0;
  Vector values_;
};

// sum += a * b, where `a` and `sum` are row-major with `rows` rows. Each
// element is summed in one fixed order, so its bits do not depend on the other
// rows. Zeros are not skipped: 0 * NaN must stay NaN, as on hardware.
void AddProduct(int rows, const double* a, const Matrix& b, double* sum);

inline void AddProduct(const Matrix& a, const Matrix& b, double* sum) {
  AddProduct(a.rows(), a[0], b, sum);
}

}  // namespace simgpu

#endif  // SIMGPU_CUDNN_MATRIX_H_
