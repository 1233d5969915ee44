//! The comparison and the knowledge files together, through the crate's public interface.

mod clouds;
