//! Serves what booting servers and BMCs fetch.
