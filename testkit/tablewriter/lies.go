package tablewriter

// UnderstateBounds records each column's lower bound as its upper one too, for the files that the commit has added so far.
func UnderstateBounds() Op {
	return func(c *commit) error {
		for _, file := range c.next.added {
			for i := range file.stats {
				file.stats[i].upper = file.stats[i].lower
			}
		}
		return nil
	}
}

// Misplace lists the files that the commit has added so far in the partition of another file.
func Misplace(beside *File) Op {
	return func(c *commit) error {
		for _, file := range c.next.added {
			file.partition = beside.partition
		}
		return nil
	}
}
