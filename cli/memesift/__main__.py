"""Run the command line as `python -m memesift`."""

from memesift.main import main

if __name__ == "__main__":
    main()
