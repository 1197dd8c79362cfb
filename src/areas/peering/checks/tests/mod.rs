mod controllers;
mod rotation;
