// cuBLAS and cuSOLVER, as far as the plugin uses them, by plain loops that check their arguments.
#include <cublas_v2.h>
#include <cusolverDn.h>

#include <cmath>
#include <utility>

#include "device.hpp"

using namespace hjb::emulator;

namespace {

/// A column-major matrix in device memory.
template <class T>
struct View {
  View(T* first, long rows, long columns, long pitch) : first(first), pitch(pitch) {
    REQUIRE(rows > 0 && columns > 0 && pitch >= rows &&
            is_on_device(first, sizeof(T) * ((columns - 1) * pitch + rows)));
  }

  T& operator()(long row, long column = 0) const { return first[column * pitch + row]; }

  T* first;
  long pitch;
};

template <class T>
View<T> vector_view(T* first, long size) {
  return {first, size, 1, size};
}

/// C = alpha A'B + beta C, for an m by n matrix C or only its upper triangle.
void multiply(int m, int n, int k, double alpha, View<const double> a, View<const double> b, double beta,
              View<double> c, bool is_upper) {
  for (int j = 0; j < n; ++j)
    for (int i = 0; i < (is_upper ? j + 1 : m); ++i) {
      double sum = 0;
      for (int l = 0; l < k; ++l) sum += a(l, i) * b(l, j);
      c(i, j) = alpha * sum + beta * c(i, j);
    }
}

/// Overwrites b with the solution of a triangular system, whose entry (i, j) is `entry(i, j)`.
void substitute(int n, bool is_lower, auto entry, View<double> b) {
  for (int step = 0; step < n; ++step) {
    const int i = is_lower ? step : n - 1 - step;
    for (int j = is_lower ? 0 : i + 1; j < (is_lower ? i : n); ++j) b(i) -= entry(i, j) * b(j);
    b(i) /= entry(i, i);
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names

struct cublasContext {};
struct cusolverDnContext {};

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t) { return "an error of the emulated cuBLAS"; }

cublasStatus_t cublasDgemm(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b, int m, int n, int k,
                           const double* alpha, const double* a, int lda, const double* b, int ldb, const double* beta,
                           double* c, int ldc) {
  REQUIRE(handle != nullptr && of_a == CUBLAS_OP_T && of_b == CUBLAS_OP_N);
  multiply(m, n, k, *alpha, {a, k, m, lda}, {b, k, n, ldb}, *beta, {c, m, n, ldc}, false);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDgemmStridedBatched(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b, int m,
                                         int n, int k, const double* alpha, const double* a, int lda,
                                         long long a_stride, const double* b, int ldb, long long b_stride,
                                         const double* beta, double* c, int ldc, long long c_stride, int count) {
  REQUIRE(c_stride >= (n - 1LL) * ldc + m);
  trace("batched DGEMM");
  for (int part = 0; part < count; ++part)
    cublasDgemm(handle, of_a, of_b, m, n, k, alpha, a + part * a_stride, lda, b + part * b_stride, ldb, beta,
                c + part * c_stride, ldc);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDsyrk(cublasHandle_t handle, cublasFillMode_t half, cublasOperation_t of_a, int n, int k,
                           const double* alpha, const double* a, int lda, const double* beta, double* c, int ldc) {
  REQUIRE(handle != nullptr && half == CUBLAS_FILL_MODE_UPPER && of_a == CUBLAS_OP_T);
  trace("DSYRK");
  multiply(n, n, k, *alpha, {a, k, n, lda}, {a, k, n, lda}, *beta, {c, n, n, ldc}, true);
  return CUBLAS_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  *handle = new cusolverDnContext;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  delete handle;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDpotrf_bufferSize(cusolverDnHandle_t, cublasFillMode_t, int n, double*, int, int* size) {
  *size = n;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDpotrf(cusolverDnHandle_t handle, cublasFillMode_t half, int n, double* matrix, int lda,
                                  double* workspace, int size, int* info) {
  REQUIRE(handle != nullptr && half == CUBLAS_FILL_MODE_LOWER && size >= n &&
          is_on_device(workspace, sizeof(double) * size));
  const View<double> a(matrix, n, n, lda);
  vector_view(info, 1)(0) = 0;
  for (int j = 0; j < n && *info == 0; ++j) {
    for (int k = 0; k < j; ++k)
      for (int i = j; i < n; ++i) a(i, j) -= a(i, k) * a(j, k);
    if (!(a(j, j) > 0)) *info = j + 1;
    const double root = std::sqrt(a(j, j));
    for (int i = j; i < n; ++i) a(i, j) /= root;
  }
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDpotrs(cusolverDnHandle_t handle, cublasFillMode_t half, int n, int columns,
                                  const double* factor, int lda, double* b, int ldb, int* info) {
  REQUIRE(handle != nullptr && half == CUBLAS_FILL_MODE_LOWER && columns == 1);
  const View<const double> lower(factor, n, n, lda);
  substitute(n, true, lower, {b, n, 1, ldb});
  substitute(n, false, [&](int i, int j) { return lower(j, i); }, {b, n, 1, ldb});
  vector_view(info, 1)(0) = 0;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDgetrf_bufferSize(cusolverDnHandle_t, int m, int n, double*, int, int* size) {
  *size = m * n;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDgetrf(cusolverDnHandle_t handle, int m, int n, double* matrix, int lda, double* workspace,
                                  int* pivots, int* info) {
  REQUIRE(handle != nullptr && m == n && is_on_device(workspace, sizeof(double) * m * n));
  const View<double> a(matrix, n, n, lda);
  vector_view(info, 1)(0) = 0;
  for (int j = 0; j < n && *info == 0; ++j) {
    int pivot = j;
    for (int i = j; i < n; ++i)
      if (std::abs(a(i, j)) > std::abs(a(pivot, j))) pivot = i;
    vector_view(pivots, n)(j) = pivot + 1;
    if (a(pivot, j) == 0) *info = j + 1;
    for (int k = 0; k < n; ++k) std::swap(a(j, k), a(pivot, k));
    for (int i = j + 1; i < n; ++i) {
      a(i, j) /= a(j, j);
      for (int k = j + 1; k < n; ++k) a(i, k) -= a(i, j) * a(j, k);
    }
  }
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDgetrs(cusolverDnHandle_t handle, cublasOperation_t of_a, int n, int columns,
                                  const double* factors, int lda, const int* pivots, double* right, int ldb,
                                  int* info) {
  REQUIRE(handle != nullptr && of_a == CUBLAS_OP_N && columns == 1);
  const View<const double> a(factors, n, n, lda);
  const View<double> b(right, n, 1, ldb);
  for (int i = 0; i < n; ++i) std::swap(b(i), b(vector_view(pivots, n)(i) - 1));
  substitute(n, true, [&](int i, int j) { return i == j ? 1 : a(i, j); }, b);
  substitute(n, false, a, b);
  vector_view(info, 1)(0) = 0;
  return CUSOLVER_STATUS_SUCCESS;
}

// NOLINTEND(readability-identifier-naming)
