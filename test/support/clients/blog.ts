/** The tables that every client's helper describes. */
export const BLOG_TABLES = `
  CREATE TABLE authors (id integer PRIMARY KEY, email text NOT NULL UNIQUE, name text NOT NULL);
  CREATE TABLE articles (
    id integer PRIMARY KEY,
    author_id integer NOT NULL REFERENCES authors,
    slug text NOT NULL UNIQUE,
    title text NOT NULL,
    published boolean NOT NULL DEFAULT true
  );`;

export const BLOG_ROWS = `
  INSERT INTO authors VALUES (1, 'ann@example.com', 'Ann'), (2, 'bob@example.com', 'Bob');
  INSERT INTO articles VALUES (1, 1, 'tea', 'Tea'), (2, 1, 'coffee', 'Coffee'), (3, 2, 'cocoa', 'Cocoa');`;
