"""Training models from clips and plain transcripts. `train.py` runs the stages in this order:

read       dataset.py       clips -> Dataset
align      aligning.py      Dataset -> Segmentation, the state of every frame
fit        fitting.py       both -> Model; folds.py first fits it without some clips, and tries it on those -> Trials
calibrate  calibrating.py   Model and Trials -> Model

adapting.py takes the place of the last three when there is a model to start from.
"""
