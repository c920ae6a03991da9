//! Node locks, the step engine and the drivers.
