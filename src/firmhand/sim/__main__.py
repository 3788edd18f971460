from firmhand.sim.command import sim

if __name__ == "__main__":
    sim()
