#include <dimsolve/dimsolve.hpp>
#include <iostream>

int main(int, char** argv) {
  dimsolve::ConstraintsManager manager{argv[1]};
  const dimsolve::DimExpr batch{"batch"}, rows{"rows"};
  manager.AddEqCstr(rows, batch * 4);
  std::cout << manager.IsGTOne(rows) << " " << manager.Resolve(rows / 4).expr << "\n";
}
