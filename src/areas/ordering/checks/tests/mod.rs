mod reloads;
mod restarts;
mod servers;
mod stateful_sets;
