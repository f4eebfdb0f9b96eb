-- The sample orders of `helpdesk`. Running this again changes nothing.
CREATE TABLE IF NOT EXISTS orders (
    number INTEGER PRIMARY KEY, item TEXT NOT NULL, cents INTEGER NOT NULL, status TEXT NOT NULL
);
INSERT OR IGNORE INTO orders VALUES
    (1001, 'glass teapot', 3400, 'delivered, and left at the front door'),
    (1002, 'stand mixer', 24900, 'shipped, and arrives in 2 days'),
    (1003, 'bread knife', 2850, 'being packed, and ships tomorrow'),
    (1004, 'coffee grinder', 7900, 'refunded'),
    (1005, 'cast-iron pan', 4500, 'delivered, and signed for by a neighbour'),
    (1006, 'electric kettle', 5200, 'delayed at the depot, and arrives in 6 days');
