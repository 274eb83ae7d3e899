CREATE TABLE notes (id integer PRIMARY KEY, topic text NOT NULL, body text NOT NULL);
INSERT INTO notes VALUES (1, 'tea', 'Warm the pot.'), (2, 'tea', 'Wait four minutes.');
