mod hocon;
mod passwords;
