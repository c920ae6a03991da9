//! What every Ferric service needs: configuration, logging, HTTP clients and shutdown.
