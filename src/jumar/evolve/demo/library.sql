CREATE TABLE author (id INTEGER PRIMARY KEY, full_name TEXT, country TEXT);
CREATE TABLE book (id INTEGER PRIMARY KEY, title TEXT, author_id INTEGER REFERENCES author, genre TEXT, published INTEGER, pages INTEGER);
CREATE TABLE loan (id INTEGER PRIMARY KEY, book_id INTEGER REFERENCES book, branch TEXT, days INTEGER);

INSERT INTO author VALUES (1, 'Mary Shelley', 'GB'), (2, 'Jules Verne', 'FR'), (3, 'Jane Austen', 'GB'), (4, 'Mark Twain', 'US');
INSERT INTO book VALUES
    (1, 'Frankenstein', 1, 'SF', 1818, 280),
    (2, 'The Mysterious Island', 2, 'ADV', 1875, 720),
    (3, 'From the Earth to the Moon', 2, 'SF', 1865, 240),
    (4, 'Emma', 3, 'ROM', 1815, 470),
    (5, 'Persuasion', 3, 'ROM', 1817, 250),
    (6, 'The Adventures of Tom Sawyer', 4, 'ADV', 1876, 270);
INSERT INTO loan VALUES
    (1, 1, 'NORTH', 14), (2, 1, 'SOUTH', 21), (3, 4, 'NORTH', 7), (4, 2, 'NORTH', 30), (5, 1, 'SOUTH', 10), (6, 5, 'SOUTH', 3);
