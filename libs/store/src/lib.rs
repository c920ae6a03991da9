//! Ferric's database: MySQL, MariaDB and SQLite.
