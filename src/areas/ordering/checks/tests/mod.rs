mod restarts;
mod stateful_sets;
