// The C++ client of the dimsolve service. This is the one header to include.
#pragma once

#include <dimsolve/batch.hpp>
#include <dimsolve/claim.hpp>
#include <dimsolve/constraints_manager.hpp>
#include <dimsolve/dim_expr.hpp>
#include <dimsolve/errors.hpp>
#include <dimsolve/options.hpp>
#include <dimsolve/results.hpp>
