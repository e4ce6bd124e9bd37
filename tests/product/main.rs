//! Tests of the real binary, as its users meet it: through commands, standard streams and sockets on loopback.
//!
//! They are one test program, so that they are linked once. Each area of the product has a module.
#![cfg(test)]

mod console;
mod quirks;
mod raw;
mod results;
mod support;

mod advice;
mod arguments;
mod bundle;
mod commands;
mod configuration;
mod connections;
mod credentials;
mod demo;
mod descriptions;
mod files;
mod finding;
mod gate;
mod health;
mod install;
mod keep_alive;
mod library;
mod load;
mod logins;
mod mappings;
mod oauth;
mod pasted;
mod pipeline;
mod protocol;
mod scripts;
mod search;
mod sending;
mod sign_in;
mod store;
mod tls;
mod tools;
