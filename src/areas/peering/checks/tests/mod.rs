mod controllers;
mod grace;
mod rotation;
