"""An agent beside a trigger, and a fleet of idle agents on one web node."""
