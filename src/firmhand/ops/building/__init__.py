"""What operations share for builds and Keil projects."""
